# The experiments of Pal (2017), tables 5.1 to 5.4: two baselines and 24 settings of RAML.
#
#   payoff compare thesis --langs de-en --train data/train --valid data/valid --test data/test --out studies/thesis
base: {recipe: thesis}
seeds: [1, 2, 3]
arms:
  ce: {objective: ce}
  # MRT is slow and starts from a finished model, so it stops when validation stalls, whatever the budget.
  mrt: {objective: mrt, start: ce, training: {valid_steps: 200, patience: 5}}
  raml-hamming:
    objective: raml
    reward: hamming
    grid:
      - {objective.samples: 1, objective.tau: [0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0]}
      - {objective.samples: 2, objective.tau: 0.85}
  raml-edit:
    objective: raml
    reward: edit
    grid: {objective.samples: [1, 2], objective.tau: [0.75, 0.8, 0.85, 0.9]}
  raml-bleu:
    objective: raml
    reward: bleu(tokenize=moses)
    grid: {objective.samples: [2, 3], objective.tau: [0.75, 0.8, 0.85, 0.9]}
