# @package _global_
# The default with env=: back along each demo, and then out to the environment's own starts.
# The policy is first cloned from the demos.
preset: reverse_forward
video_every: null
reward:
  clip: false
  demo_value: 1
curriculum:
  forward: true
  start_rule: frontier
  explore_logit_scale: 1
  mastery_rate: 0.95
  mastery_episodes: 200
imitation:
  first_batches: 1000
  batch_steps: 256
policy:
  feedforward_units: 128
evaluation:
  share: 0.05
  episodes: 32
ppo:
  rollout_steps: 128
  epochs: 5
  minibatches: 8
  discount: 0.97
  demo_discount: 0.3
  gae_lambda: 0.95
  learning_rate: 1e-3
  target_kl: 0.015
  entropy_weight: 0.01
  value_weight: 1
vector:
  total_envs: 32
