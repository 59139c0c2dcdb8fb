"""The `coevo` command. Modules here import gRPC, SQLAlchemy and kernels only inside their functions."""
