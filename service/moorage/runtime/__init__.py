"""What a Moorage process needs: tasks, threads, garbage collection, logging and secrets."""
