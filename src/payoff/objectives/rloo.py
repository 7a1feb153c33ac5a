"""REINFORCE leave-one-out (Kool et al. 2019; Ahmadian et al. 2024):

L = -mean_k (R_k - mean_{j≠k} R_j) log p(y_k | x), with R = r - β log(p / p_start)
"""

from payoff.objectives.base import Loss
from payoff.objectives.group import GroupObjective, Groups
from payoff.ops.output import Scores


class Rloo(GroupObjective):
    def loss(self, candidates: Groups, scores: Scores) -> Loss:
        rows, count, size = candidates.tokens.rows, len(candidates.tokens), self.settings.samples
        log_probs = self.sums(scores.log_prob, rows, count)
        returns = self.tensor(candidates.rewards)
        if candidates.start_log_probs is not None:
            log_ratios = log_probs.detach() - self.sums(candidates.start_log_probs, rows, count)
            returns = returns - self.settings.kl_weight * log_ratios
        groups = returns.view(-1, size)
        # As a mean of differences, equal returns give exactly 0, and such samples are never decoded.
        advantages = (groups[:, :, None] - groups[:, None]).sum(2) / (size - 1)
        return Loss(-advantages.flatten() @ log_probs, count)
