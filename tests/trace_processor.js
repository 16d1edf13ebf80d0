// Hosts the trace processor of Perfetto's web viewer, which expects to be a web worker.
// Usage: node trace_processor.js FOLDER. Its RPC stream is standard input and output.
"use strict";
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { createContext, runInContext } = require("node:vm");

const folder = process.argv[2];

class LocalRequest {
  open(_method, name) {
    this.name = name;
  }
  send() {
    this.response = readFileSync(join(folder, this.name));
  }
}

const worker = createContext({
  WorkerGlobalScope: class {},
  XMLHttpRequest: LocalRequest,
  location: { href: "" },
  console: new console.Console(process.stderr),
  TextDecoder,
  Uint8Array,
  crypto: require("node:crypto").webcrypto,
  performance,
  setTimeout,
});
runInContext("globalThis.self = globalThis", worker);
runInContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (reply) => process.stdout.write(Buffer.from(reply)) };
worker.onmessage({ data: port });
process.stdin.on("data", (request) => port.onmessage({ data: request }));
