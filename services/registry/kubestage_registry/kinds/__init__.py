"""The built-in kinds. Each module or package here that has `install(api: Api)` is given the Api."""
