// Stands in front of a server that has no login, as a gateway does, and demands one over TLS.
const fs = require("node:fs");
const http2 = require("node:http2");

const [port, serverPort, demanded] = process.argv.slice(2);
const cert = fs.readFileSync("server.crt");
const gateway = http2.createSecureServer({
  cert,
  key: fs.readFileSync("server.key"),
  ca: fs.readFileSync("ca.crt"),
  requestCert: demanded === "certificate",
});
const server = http2.connect(`http://127.0.0.1:${serverPort}`);
const ignore = () => {};

gateway.on("stream", (stream, headers) => {
  stream.on("error", ignore);
  if (demanded === "key" && headers.authorization !== "Bearer right-key-123") {
    const refusal = { "grpc-status": "16", "grpc-message": "no such key" };
    stream.respond({ "content-type": "application/grpc", ...refusal }, { endStream: true });
    return;
  }
  const call = server.request({ ...headers, ":scheme": "http" });
  let trailers = {};
  call.on("error", ignore);
  call.on("trailers", (given) => (trailers = given));
  call.on("response", (response) => {
    if (stream.destroyed) return;
    const endStream = "grpc-status" in response;
    stream.respond(response, { endStream, waitForTrailers: !endStream });
    if (!endStream) call.pipe(stream);
  });
  stream.on("wantTrailers", () => stream.sendTrailers(trailers));
  stream.on("close", () => call.close(http2.constants.NGHTTP2_CANCEL));
  stream.pipe(call);
});
gateway.listen(Number(port), "127.0.0.1");
