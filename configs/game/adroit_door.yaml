# @package _global_
# A robot hand opens a door. Give as demo= the door-v0_demos.pickle of aravindr93/hand_dapg.
defaults: [environment, _self_]
env: AdroitHandDoorSparse-v1
max_demos: 5
