"""The front end of a worker process: the tasks it can be given, the events it sends back, and their order."""
