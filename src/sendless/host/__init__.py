"""All that runs on a host, with one folder for each user that runs it."""
