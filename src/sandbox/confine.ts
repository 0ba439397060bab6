export { workingSandbox } from './backends.js';
