langs: de-en
train:
- corpus: train
  weight: 1.0
valid:
- valid
model:
  name: cgru-tiny
  architecture: cgru
  embedding_size: 4
  state_size: 4
  encoder_depth: 1
  decoder_depth: 1
  layer_norm: true
  dropout: 0.0
  embedding_dropout: 0.0
  tied_embeddings: true
objective:
  name: raml
  label_smoothing: 0.1
  tau: 0.7
  samples: 1
  proposal: hamming
  weighting: prior
  replacements: uniform
  expected_labels: true
reward: hamming
select_by: bleu
out: cgru
steps: 2
minutes: null
epochs: null
seed: 1
vocab_size: 300
batch_tokens: null
batch_sentences: 8
device: cpu
data:
  encoding: utf-8
  source_column: null
  target_column: null
  separator: null
  quoted: null
  min_length: 1
  max_length: 200
  max_words: null
  max_ratio: null
  holdout: 1000
tokenizer:
  name: moses
  joint: true
  source_vocab_size: null
  target_vocab_size: null
  merges: null
  joint_bpe: false
  codes: []
  normalize: true
  truecase: true
training:
  optimizer: soap
  learning_rate: 0.1
  schedule: fitted
  warmup: 0.1
  warmup_steps: null
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.0
  clip: 1.0
  accumulate: 1
  sort_window: 20
  chunk_tokens: null
  valid_steps: 10
  patience: null
  checkpoint_steps: 500
  snapshots: 0
  log_steps: 50
  tensorboard: false
