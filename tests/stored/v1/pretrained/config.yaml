langs: de-en
train:
- corpus: train
  weight: 1.0
valid:
- valid
model:
  name: ./start
  architecture: huggingface
  prefix: '<2en> '
  dropout: 0.0
objective:
  name: ce
  label_smoothing: 0.1
reward: bleu
select_by: perplexity
out: pretrained
steps: 2
minutes: null
epochs: null
seed: 1
vocab_size: 158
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
  name: huggingface
  joint: true
  source_vocab_size: null
  target_vocab_size: null
  merges: null
  joint_bpe: false
  codes: []
  normalize: true
  truecase: true
training:
  optimizer: relative
  lora: null
  learning_rate: 0.0001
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
