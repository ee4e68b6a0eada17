// Empty, in place of the Worker's globals, which drizzle's declarations would bring into Node's code.
export {};
