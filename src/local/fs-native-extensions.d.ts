/** The package ships no types. */
declare module "fs-native-extensions" {
  export function tryLock(descriptor: number): boolean;
}
