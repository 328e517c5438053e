"""Other people's trainers: the layouts they read and the files they write."""
