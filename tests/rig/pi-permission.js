// Pi has no permission prompt of its own. This adds the kind that its users install, for commands that say "gated".
export default function (pi) {
  pi.on("tool_call", async (event, ctx) => {
    const command = event.input?.command ?? "";
    if (command.includes("gated") && !(await ctx.ui.confirm("Allow this command?", command))) {
      return { block: true, reason: "Denied by user" };
    }
    return undefined;
  });
}
