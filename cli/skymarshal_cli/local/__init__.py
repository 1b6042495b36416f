"""The real stacks on this machine, in the MiniStack emulator."""
