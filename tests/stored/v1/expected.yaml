cgru:
  loss: 5.33028
  score: -68.7126
pretrained:
  loss: 5.15264
  score: -51.2576
transformer:
  loss: 4.80745
  score: -88.6977
