// The build has every module import this. All of the main entry then lands in one chunk, instead of
// one for each set of lazy parts that share some of it.
import '../src/index.ts';
