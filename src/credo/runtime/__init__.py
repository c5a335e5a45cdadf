"""What every verb needs in order to run: precision, programs, seeds, tasks and progress."""
