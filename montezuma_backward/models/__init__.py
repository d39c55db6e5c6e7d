"""The policy network: an encoder, a memory and an action distribution."""
