"""The special token ids of every vocabulary, in M2M100's order so that models export as they are."""

BOS, PAD, EOS, UNK = range(4)
FIRST_ORDINARY = 4
