"""The gRPC API: .proto files, and the code that `make proto` generates from them."""
