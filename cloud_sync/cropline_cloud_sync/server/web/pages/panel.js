// Draws one of the templates in ../panels. Data reaches it only through Vue's text bindings.
const DASH = "–";
const methods = {
  pct: (share, digits = 1) => (share == null ? DASH : `${(100 * share).toFixed(digits)}%`),
  fixed: (value, digits = 1) => (value == null ? DASH : value.toFixed(digits)),
  num: (count) => (count == null ? DASH : count.toLocaleString()),
  queued: (count) => count.toLocaleString() + (count >= 10000 ? "+" : ""), // Counting stops there.
  clock: (s) => new Date(1000 * s).toLocaleTimeString(),
  when: (s) => new Date(1000 * s).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  short: (sha256) => (sha256 ? sha256.slice(0, 8) : DASH),
  words: (key) => key.replaceAll("-", " "),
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
