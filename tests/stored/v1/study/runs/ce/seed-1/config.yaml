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
  dropout: 0.1
  embedding_dropout: 0.0
  tied_embeddings: true
objective:
  name: ce
  label_smoothing: 0.1
reward: bleu
select_by: chrf
out: study/runs/ce/seed-1
steps: 2
minutes: null
epochs: null
seed: 1
vocab_size: 300
batch_tokens: 1000
batch_sentences: null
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
  name: sentencepiece
  joint: true
  source_vocab_size: null
  target_vocab_size: null
  merges: null
  joint_bpe: false
  codes: []
  normalize: true
  truecase: true
training:
  optimizer: adam
  lora: null
  learning_rate: 0.005
  schedule: fitted
  warmup: 0.1
  warmup_steps: null
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.0
  precision: auto
  clip: 1.0
  accumulate: 1
  sort_window: 20
  chunk_tokens: null
  valid_steps: 2
  patience: null
  checkpoint_steps: 500
  snapshots: 0
  log_steps: 50
  tensorboard: false
