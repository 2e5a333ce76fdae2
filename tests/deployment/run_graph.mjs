// Run ONNX files as a phone's browser would. Arguments: node_modules, pixels, their shape, files.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [modules, pixelFile, shape, ...files] = process.argv.slice(2);
const ort = createRequire(`${modules}/`)("onnxruntime-web");
ort.env.wasm.numThreads = 1;
const pixels = new ort.Tensor("uint8", new Uint8Array(readFileSync(pixelFile)), JSON.parse(shape));
for (const file of files) {
  const session = await ort.InferenceSession.create(new Uint8Array(readFileSync(file)));
  const outputs = Object.entries(await session.run({ pixels }));
  console.log(JSON.stringify(Object.fromEntries(outputs.map(([k, v]) => [k, Array.from(v.data, Number)]))));
}
