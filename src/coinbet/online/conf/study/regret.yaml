# Each learner's regret beside its bound, on random and on adversarial losses.
name: regret
rounds: 2000
dimension: 10
