"""The only place where code written by a model runs. With no sandbox, it does not run."""
