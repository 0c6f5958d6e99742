"""What the package needs of the operating system: paths, forks and lockstep's own programs."""
