base:
  langs: de-en
  train: train
  valid: valid
  model: {name: cgru-tiny, embedding_size: 4, state_size: 4}
  vocab_size: 300
  steps: 2
  device: cpu
  training: {snapshots: 0, valid_steps: 2, optimizer: adam}
test: valid
seeds: [1]
beams: []
metrics: [chrf]
arms: {ce: {}}
