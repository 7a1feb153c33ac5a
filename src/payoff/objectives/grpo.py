"""Group relative policy optimisation (Shao et al. 2024, eq. 3 and 4), one update a batch of samples:

L = -mean_k Σ_t [A_k log p(y_kt) - β (ρ_kt - log ρ_kt - 1)], with A = (r - mean r) / std r, ρ = p_start / p
"""

import numpy as np

from payoff.objectives.base import Loss
from payoff.objectives.group import GroupObjective, Groups
from payoff.ops.output import Scores


class Grpo(GroupObjective):
    def loss(self, candidates: Groups, scores: Scores) -> Loss:
        groups = candidates.rewards.reshape(-1, self.settings.samples)
        # Not `std > 0`: rounding leaves equal rewards a tiny spread, which division would blow up.
        varied = np.ptp(groups, axis=1, keepdims=True) > 1e-9 * np.abs(groups).max(1, keepdims=True)
        advantages = (groups - groups.mean(1, keepdims=True)) / np.where(varied, groups.std(1, keepdims=True), np.inf)
        total = -self.tensor(advantages.ravel()[candidates.tokens.rows]) @ scores.log_prob
        if candidates.start_log_probs is not None:
            log_ratios = candidates.start_log_probs - scores.log_prob
            total = total + self.settings.kl_weight * (log_ratios.exp() - log_ratios - 1).sum()
        return Loss(total, len(candidates.tokens))
