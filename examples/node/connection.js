// A client of any service, made from the .proto files alone. The server's token is in COEVO_TOKEN:
// on loopback, COEVO_TOKEN=$(coevo token show ADDRESS).
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const { COEVO_CA, COEVO_TOKEN } = process.env;

// Gives a client of each service that the files name, and the metadata that every call needs.
export function connect(address, files, services) {
  const definitions = loader.loadSync(files.map((name) => `coevo/v1/${name}.proto`), {
    includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
    longs: Number,
  });
  const api = grpc.loadPackageDefinition(definitions).coevo.v1;
  const tls = COEVO_CA ? grpc.credentials.createSsl(readFileSync(COEVO_CA)) : grpc.credentials.createInsecure();
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\]):\d+$/i.test(address);
  const options = { "grpc.enable_http_proxy": isLoopback ? 0 : 1 };
  const metadata = new grpc.Metadata();
  // The token leaves this machine only under TLS.
  if (COEVO_TOKEN && (COEVO_CA || isLoopback)) metadata.set("authorization", `Bearer ${COEVO_TOKEN}`);
  return { clients: services.map((name) => new api[name](address, tls, options)), metadata };
}
