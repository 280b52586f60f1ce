// Draws one of the templates in ../panels. Data reaches it only through Vue's text bindings.
const DASH = "–";
const SPAN = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const inUtc = (date) => (date.getFullYear() > 1971 ? date.toISOString() : ""); // Or half typed.
const methods = {
  pct: (share, digits = 1) => (share == null ? DASH : `${(100 * share).toFixed(digits)}%`),
  fixed: (value, digits = 1) => (value == null ? DASH : value.toFixed(digits)),
  num: (count) => (count == null ? DASH : count.toLocaleString()),
  queued: (count) => count.toLocaleString() + (count >= 10000 ? "+" : ""), // Counting stops there.
  clock: (s) => new Date(1000 * s).toLocaleTimeString(),
  when: (s) => new Date(1000 * s).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  short: (sha256) => (sha256 ? sha256.slice(0, 8) : DASH),
  words: (key) => key.replaceAll("-", " "),
  span: ({ from, to }) => SPAN.formatRange(new Date(from), new Date(to)),
  // A report's times are in the reader's zone.
  link: (path, query) => {
    const all = Object.entries({ ...query, zone: SPAN.resolvedOptions().timeZone });
    return `${path}?${new URLSearchParams(all.filter(([, value]) => value != null))}`;
  },
  fields: (form) =>
    Object.fromEntries(
      [...form.elements].map(({ name, type, value }) => [
        name,
        type == "datetime-local" && value ? inUtc(new Date(value)) : value,
      ]),
    ),
};

export default {
  props: { layout: String, content: Object },
  emits: ["act"],
  computed: {
    drawn() {
      return Vue.markRaw({ template: this.layout, props: ["d"], emits: ["act"], methods });
    },
  },
  template: `<component :is="drawn" :d="content" @act="(what) => $emit('act', what)" />`,
};
