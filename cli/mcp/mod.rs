//! The MCP server: orchd's tools for a model, on standard input and output.

mod advice;
mod caller;
mod notes;
mod runs;

use anyhow::{Context, Result};
use orchd_hosts::claude::registration::CALL_ID_KEY;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use caller::Call;

/// A tool's arguments. Its doc comments are what the model reads.
trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const READ_ONLY: bool;

    fn answer(self, call: &mut Call) -> Result<String>;
}

struct Entry {
    listing: rmcp::model::Tool,
    answer: fn(JsonObject, Option<String>) -> Result<String>,
}

impl Entry {
    fn of<T: Tool>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        let description = schema.remove("description").unwrap_or_default();
        let description = description.as_str().unwrap_or_default().replace('\n', " ");
        let hints = ToolAnnotations::new().read_only(T::READ_ONLY).open_world(false);
        let listing = rmcp::model::Tool::new(T::NAME, description, schema.ensure_object().clone());
        Self {
            listing: listing.with_annotations(hints),
            answer: |arguments, tool_use_id| {
                let tool: T = serde_json::from_value(Value::Object(arguments)).context("bad arguments")?;
                tool.answer(&mut Call::open(tool_use_id)?)
            },
        }
    }
}

struct Server {
    tools: [Entry; 7],
}

impl ServerHandler for Server {
    /// There are no `instructions`, since the host would give them to every subagent.
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("orchd", orchd_proto::VERSION))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|tool| tool.listing.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(&Entry { answer, .. }) = self.tools.iter().find(|tool| tool.listing.name == request.name)
        else {
            return Err(ErrorData::invalid_params(format!("there is no tool {}", request.name), None));
        };
        let tool_use_id = context.meta.get(CALL_ID_KEY).and_then(Value::as_str).map(str::to_owned);
        let arguments = request.arguments.unwrap_or_default();
        let answered = tokio::task::spawn_blocking(move || answer(arguments, tool_use_id)).await;
        // A refusal is a result and no protocol error, so that the model reads the reason.
        Ok(match answered.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("orchd: {error:#}"))]),
        }
        .into())
    }
}

/// Serves until the host closes standard input.
pub async fn serve() -> Result<()> {
    let tools = [
        Entry::of::<advice::DecideSpawn>(),
        Entry::of::<advice::FindAgent>(),
        Entry::of::<advice::BuildPrompt>(),
        Entry::of::<runs::RunStatus>(),
        Entry::of::<runs::StartRun>(),
        Entry::of::<notes::ReadNotes>(),
        Entry::of::<notes::WriteNote>(),
    ];
    match (Server { tools }).serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        started => _ = started.context("cannot start the MCP session")?.waiting().await?,
    }
    Ok(())
}
