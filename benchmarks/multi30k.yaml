# The study of docs/objectives.md. In the folder that holds multi30k/:
#
#   payoff compare path/to/multi30k.yaml --out studies/multi30k
base:
  langs: de-en
  train: multi30k/train
  valid: multi30k/valid
  model: {name: cgru-tiny, dropout: 0}  # As in the thesis, so that the baseline overfits.
  steps: 3000
  training: {learning_rate: 8.0e-3, valid_steps: 375}
test: multi30k/test2016
seeds: [1, 2, 3]
arms:
  ce:
    objective: {name: ce, label_smoothing: 0}
  ce-smoothed:
    objective: {name: ce, label_smoothing: 0.1}
  raml-hamming:
    objective: {name: raml, label_smoothing: 0.1}
    reward: hamming
    grid: {objective.tau: [0.7, 0.85]}
  raml-edit:
    objective: {name: raml, label_smoothing: 0.1, tau: 0.85}
    reward: edit
  raml-bleu:
    objective: {name: raml, label_smoothing: 0.1, tau: 0.85, samples: 2}
    reward: bleu
  mrt:
    objective: mrt
    start: ce
    steps: 600
    training: {valid_steps: 150}
    grid: {training.learning_rate: 5.0e-4}  # It beat 1e-4 on validation data, with the first seed.
  ce-longer:
    objective: {name: ce, label_smoothing: 0}
    start: ce
    steps: 600
    batch_tokens: 1000
    training: {learning_rate: 5.0e-4, valid_steps: 150}
