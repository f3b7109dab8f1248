"""The kernel for a block of numbers, which runs its compiled plan."""
