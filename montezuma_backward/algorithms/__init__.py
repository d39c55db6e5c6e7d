"""How a policy learns: the learner, PPO, auxiliary losses and schedules."""
