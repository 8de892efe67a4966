import { type Call, Container, entriesOf, globalName, sequenceOf } from './graph.js';

/** The plain container that a call stands for, if any. A defaultdict's factory and any attributes are left behind. */
export function containerOf(call: Call): Container | undefined {
  const { args, contents } = call;
  switch (globalName(call.callee)) {
    case 'builtins.set':
    case 'builtins.frozenset':
      return new Container('set', args.length > 0 ? [...sequenceOf(args[0], "a set's members")] : []);
    case 'torch.Size':
      return new Container('tuple', [...sequenceOf(call, 'a torch.Size')]);
    case 'collections.Counter':
      return new Container('dict', [...entriesOf(args[0], "a Counter's counts")]);
    case 'collections.deque':
      // Python 2 passes the items as an argument.
      return contents ?? new Container('list', args.length > 0 ? [...sequenceOf(args[0], "a deque's items")] : []);
    case 'collections.defaultdict':
      return contents ?? new Container('dict', []);
    case 'collections.OrderedDict': {
      // Python 2 passes the pairs as an argument.
      const pairs = args.length > 0 ? sequenceOf(args[0], "an OrderedDict's pairs") : [];
      return (
        contents ??
        new Container(
          'dict',
          pairs.flatMap((pair) => sequenceOf(pair, 'a pair', 2)),
        )
      );
    }
    default:
      return undefined;
  }
}
