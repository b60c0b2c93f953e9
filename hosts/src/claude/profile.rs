//! Claude Code's agent types, models, limits and words.

use orchd_proto::profile::{AgentTypes, Models, Profile, Words};

const GENERAL_PURPOSE: &str = "general-purpose";

pub const PROFILE: Profile = Profile {
    // The host cuts injected context at 10,000.
    max_context: 9_500,
    agent_types: AgentTypes {
        without_role: &[GENERAL_PURPOSE, "claude"],
        without_rules: &["Explore", "Plan"],
        forks: &["fork"],
        of_workflows: &["workflow-subagent"],
        helpers: &["claude-code-guide", "statusline-setup"],
    },
    models: Models {
        families: &["haiku", "sonnet", "opus", "fable"],
        small: "haiku",
        medium: "sonnet",
        large: "opus",
        inherited: "inherit",
    },
    words: Words {
        default_type: GENERAL_PURPOSE,
        type_parameter: "subagent_type",
        shell_tool: "Bash",
        rules_file: "CLAUDE.md",
        lead: "team-lead",
        mention_prefix: "@agent-",
        session_end_event: "SessionEnd",
    },
};
