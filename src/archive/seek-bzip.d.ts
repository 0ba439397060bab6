declare module 'seek-bzip' {
  interface Input {
    readByte(): number;
    read(into: Uint8Array, start: number, length: number): number;
  }
  const Bunzip: {
    /** Decodes one stream, and reads no further than its end. */
    decode(input: Input, output: { writeByte(byte: number): void }): void;
  };
  export default Bunzip;
}
