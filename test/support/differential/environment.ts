/**
 * What the kubelet would give each variable of a container: it goes down the list, expands `$(NAME)` from the entries
 * above, and lets the last entry of a name win. A value that is known only at run time reads as its source.
 */
export function environmentOf({ env = [], envFrom = [] }) {
  const values = new Map<string, string>();
  const expand = (reference: string, name?: string) => {
    if (name === undefined) return '$';
    return values.get(name) ?? (envFrom.length > 0 ? `<${name} of envFrom>` : reference);
  };
  for (const { name, value = '', valueFrom } of env)
    values.set(name, valueFrom ? `<${JSON.stringify(valueFrom)}>` : value.replace(/\$\$|\$\(([^)]*)\)/g, expand));
  return Object.fromEntries(values);
}
