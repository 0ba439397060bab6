// The tools that every root has.
import { directoryTree } from './directory-tree.js';
import { searchFiles } from './finding.js';
import {
  getFileInfo,
  listAllowedDirectories,
  listDirectory,
  listDirectoryWithSizes,
} from './listing.js';
import { readFile, readMediaFile, readMultipleFiles, readTextFile } from './reading.js';
import { searchText } from './text-search.js';
import type { ToolMaker } from './tool.js';
import { createDirectory, editFile, moveFile, writeFile } from './writing.js';

export const FILE_TOOLS: readonly ToolMaker[] = [
  readFile,
  readTextFile,
  readMediaFile,
  readMultipleFiles,
  writeFile,
  editFile,
  createDirectory,
  listDirectory,
  listDirectoryWithSizes,
  directoryTree,
  moveFile,
  searchFiles,
  searchText,
  getFileInfo,
  listAllowedDirectories,
];
