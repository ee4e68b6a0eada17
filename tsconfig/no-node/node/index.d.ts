// The modules of Node's that the Worker uses, without Node's globals, which libraries' declarations would bring in.
/// <reference path="../../../node_modules/@types/node/buffer.buffer.d.ts" />
/// <reference path="../../../node_modules/@types/node/buffer.d.ts" />
/// <reference path="../../../node_modules/@types/node/crypto.d.ts" />
/// <reference path="../../../node_modules/@types/node/util.d.ts" />
