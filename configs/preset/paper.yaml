# @package _global_
# The settings of Salimans and Chen (2018), who trained for about 50 billion frames on 128 GPUs.
preset: paper
observation: {frame_skip: 4, grey: false, height: 105, width: 80, stack: 4}
reward: {clip: true}
curriculum:
  window_frames: 320
  threshold: 0.2
  retreat_frames: 100
  later_start_share: 0.2
  allowed_lag: 50
  extra_frames_log: 7
  explore_frames: 100
  explore_logit_scale: 0.5
policy:
  kind: gru
  convolutions: [[64, 8, 4], [128, 4, 2], [128, 3, 1]]
  pad_edges: false
  center_input: false
  gru_units: 800
  feedforward_units: 1024
  warmup_frames: 512
  eval_logit_scale: 2
ppo:
  rollout_steps: 128
  refresh_steps: 64
  epochs: 4
  minibatches: 1
  clip: 0.1
  value_clip: 0.1
  discount: 0.999
  gae_lambda: 0.95
  learning_rate: 1.0e-4
  adam_epsilon: 1.0e-6
  l2: 1.0e-7
  entropy_weight: 1.0e-4
  value_weight: 0.5
  max_grad_norm: null
vector: {envs_per_rank: 16}
