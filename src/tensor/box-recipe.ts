import { FusedRecipe, type Source, writePart } from './recipe.js';
import { type Region, reachOf } from './region.js';

/** Takes a finished part of a recipe, and the index in that recipe at which the part starts. */
export type EmitPart = (part: Source, corner: readonly number[]) => void;

/** A recipe that computes its own elements, for layers with kernels of their own. */
export abstract class BoxRecipe extends FusedRecipe {
  /**
   * Computes the box of itself that starts at `start` and has the lengths `extents`, none of them 0, and emits it in
   * parts of any size and order. A part may reach outside the box, and its memory is free again once `emit` returns.
   */
  abstract produce(start: readonly number[], extents: readonly number[], emit: EmitPart): void;

  write(region: Region): void {
    const reaches = this.shape.map((_, axis) => reachOf(region, axis));
    const start = reaches.map(([low]) => low);
    const extents = reaches.map(([low, high]) => high - low + 1);
    // Computing a part may use the scratch space in which a cast left its factors.
    this.produce(start, extents, (part, corner) => {
      region.writer.factors = undefined;
      writePart(part, corner, region);
    });
    region.writer.factors = undefined;
  }
}
