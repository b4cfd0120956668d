"""The API of the window and the command line, one package per use case."""
