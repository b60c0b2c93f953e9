import { call } from "../daemon.js";
import { count, moment, percent } from "../format.js";
import { chart } from "../parts/chart.js";
import { periods, periodStart } from "../parts/listing.js";
import { meter, table } from "../parts/table.js";
import { card, empty, heading, legend, paragraph, stats, when } from "../parts/text.js";
import { scope } from "../route.js";

/** @param {Api.Compliance} report */
function charts({ by_day, history, target }) {
  const key = () => legend(["final", "final"], ["unaided", "unaided"], ["target", `target ${target}%`]);
  const days = by_day.map(({ name, compliance_rate, unaided_rate }) => ({
    at: Date.parse(name),
    label: new Date(name).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" }),
    final: compliance_rate,
    unaided: unaided_rate,
  }));
  const calls = history.map(({ time }, at) => {
    const compliant = history.slice(0, at + 1).filter((call) => call.compliant);
    const unaided = compliant.filter((call) => !call.repaired);
    return {
      at,
      label: moment(time),
      final: (100 * compliant.length) / (at + 1),
      unaided: (100 * unaided.length) / (at + 1),
    };
  });
  return [
    days.length > 1 && card("By day, in UTC", key(), chart(days, target)),
    card(`Running rate over the last ${count(history.length, "spawn")}`, key(), chart(calls, target)),
  ];
}

/** @param {Api.Compliance} report */
function details({ by_agent, unmatched_groups, unmatched_tasks, generalist_repairs }) {
  const agents = by_agent.map((group) => ({
    key: group.name,
    cells: [
      group.name,
      String(group.total_task_calls),
      [meter("unaided", group.unaided_rate / 100), percent(group.unaided_rate)],
      [meter("final", group.compliance_rate / 100), percent(group.compliance_rate)],
    ],
  }));
  const tasks = unmatched_groups.map(({ task, count, last_time }) => ({
    key: task,
    cells: [paragraph(task), String(count), when(last_time)],
  }));
  const shown = tasks.length < unmatched_tasks ? `; these are the ${tasks.length} most frequent` : "";
  const note = `${count(generalist_repairs, "spawn")} for ${count(unmatched_tasks, "task")}${shown}. Work that recurs may deserve an agent.`;
  return [
    card("By agent", null, table(["Agent", "Spawns", "Unaided", "Final"], agents)),
    tasks.length > 0 && card("No specialist matched", note, table(["Task", "Spawns", "Last"], tasks)),
  ];
}

/** @param {Route} route */
export async function compliance(route) {
  const report = await call("compliance.get", { cwd: scope(route).cwd, since: periodStart(route) });
  const title = heading(
    "Compliance",
    "Subagents that ran with agent context, with and without orchd's repairs.",
    periods(),
  );
  if (report.total_task_calls === 0) {
    return [
      title,
      empty(
        "No spawns in this period",
        "A spawn is counted once Claude Code confirms the prompt that it ran.",
      ),
    ];
  }
  return [
    title,
    stats(
      ["Final", percent(report.compliance_rate), `${report.compliant_calls} of ${report.total_task_calls}`],
      [
        "Unaided",
        percent(report.unaided_rate),
        `${report.compliant_calls - report.repaired_calls} of ${report.total_task_calls}`,
      ],
      ["Repaired", String(report.repaired_calls), `(${report.generalist_repairs} as generalist)`],
      ["Named agents", String(report.named_agent_calls), "briefed by the host"],
    ),
    ...charts(report),
    ...details(report),
  ];
}
