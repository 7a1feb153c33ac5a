# The settings of Pal (2017), table B.1, with the preprocessing of its section 5.1.2.
#
#   payoff train thesis --langs de-en --train data/train --valid data/valid --out runs/ce
#   payoff train thesis ... --objective raml --out runs/raml
#   payoff train thesis ... --objective mrt --model runs/ce --out runs/mrt
model: cgru-thesis
vocab_size: 90000
batch_sentences: 80
select_by: bleu(tokenize=moses)
tokenizer: {name: moses, merges: 89500, joint: false, joint_bpe: true}
data: {max_length: 50, max_words: 80, max_ratio: 9}
training: {optimizer: adam, learning_rate: 1.0e-4, betas: [0.9, 0.999], schedule: constant, clip: null}

by_objective:
  ce:
    objective: {label_smoothing: 0}
  raml:
    reward: hamming
    objective: {tau: 0.95, label_smoothing: 0, expected_labels: false, weighting: thesis}
  mrt:
    reward: bleu(tokenize=moses)
    objective: {samples: 70, alpha: 0.005, reference: false, temperature: 1}
