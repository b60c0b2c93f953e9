//! Who gets a report: a pipeline's dependents, else the agent that it declares, else the routes.

use orchd_proto::rpc::{Declaration, HandoffOrigin};
use orchd_proto::settings::Settings;

use crate::policy::agent::GENERALIST;
use crate::policy::catalog::Catalog;
use crate::policy::declaration;
use crate::policy::fence::defuse;
use crate::policy::message::message;
use crate::policy::text::gist;

pub struct Sender<'a> {
    pub role: &'a str,
    pub report: &'a str,
    /// An agent that failed may still declare who should take over.
    pub succeeded: bool,
    /// The agents whose declarations led to this one.
    pub chain: &'a [String],
    /// For a pipeline's step, each agent step that needs it: its id and its agent.
    pub dependents: Option<Vec<(&'a str, &'a str)>>,
}

#[derive(Debug)]
pub struct Route {
    pub to: String,
    pub step: Option<String>,
    pub origin: HandoffOrigin,
    pub refused: bool,
    pub suggestion: String,
    pub chain: Vec<String>,
    pub declaration: Option<Declaration>,
}

pub fn route(sender: &Sender, settings: &Settings, catalog: &Catalog) -> Vec<Route> {
    if let Some(dependents) = sender.dependents.as_ref().filter(|dependents| !dependents.is_empty()) {
        let to_step = |&(step, agent): &(&str, &str)| Route {
            step: Some(step.to_owned()),
            ..onward(sender, agent, HandoffOrigin::Pipeline, "", catalog)
        };
        return dependents.iter().map(to_step).collect();
    }
    let declared = declaration::parse(sender.report, catalog.host())
        .map(|found| declared(sender, found, settings, catalog));
    let misnamed = declared.as_ref().is_some_and(|route| !is_known(&route.to, catalog));
    // A pipeline has its own idea of what follows its last steps.
    if !sender.succeeded || sender.dependents.is_some() || (declared.is_some() && !misnamed) {
        return declared.into_iter().collect();
    }
    let by_route =
        successors(sender.role, settings, catalog).into_iter().map(|to| match is_known(to, catalog) {
            true => onward(sender, to, HandoffOrigin::Route, "", catalog),
            false => unknown(sender, to, HandoffOrigin::Route, catalog),
        });
    declared.into_iter().chain(by_route).collect()
}

/// The agents that the settings route a role's report to.
pub fn successors<'a>(role: &str, settings: &'a Settings, catalog: &Catalog) -> Vec<&'a str> {
    let own = settings.routes.get(role);
    let routes = own
        .or_else(|| settings.routes.iter().find(|(from, _)| catalog.same_role(from, role)).map(|(_, to)| to));
    routes.into_iter().flatten().map(String::as_str).filter(|to| !catalog.traits(to).is_disabled).collect()
}

/// An agent's name, with how to spawn it.
pub fn how_to_spawn(name: &str, catalog: &Catalog) -> String {
    let agent = catalog.get(name);
    let name = agent.map_or(name, |agent| &agent.name);
    message!("how_to_spawn", "host": catalog.host().words, "agent": name, "native": agent.is_none_or(|agent| agent.is_native()))
}

fn is_known(name: &str, catalog: &Catalog) -> bool {
    catalog.get(name).is_some() || catalog.host().is_built_in(name)
}

fn onward(sender: &Sender, to: &str, origin: HandoffOrigin, reason: &str, catalog: &Catalog) -> Route {
    let to = if catalog.host().lacks_role(to) { GENERALIST } else { to };
    let recipient = how_to_spawn(to, catalog);
    let text = match origin {
        HandoffOrigin::Pipeline => "handoff_next",
        HandoffOrigin::Declaration => "handoff_declared",
        HandoffOrigin::Route | HandoffOrigin::Recent | HandoffOrigin::Named => "handoff_offer",
    };
    Route {
        to: catalog.get(to).map_or(to, |agent| &agent.name).to_owned(),
        step: None,
        origin,
        refused: false,
        suggestion: message!(text, "sender": sender.role, "recipient": recipient, "reason": reason),
        chain: Vec::new(),
        declaration: None,
    }
}

fn unknown(sender: &Sender, to: &str, origin: HandoffOrigin, catalog: &Catalog) -> Route {
    let (to, near) = (defuse(&gist(to, 80)), catalog.near_names(to).join(" or "));
    let suggestion = message!("handoff_unknown", "sender": sender.role, "recipient": to, "near": near);
    Route { refused: true, suggestion, ..onward(sender, &to, origin, "", catalog) }
}

fn declared(sender: &Sender, declaration: Declaration, settings: &Settings, catalog: &Catalog) -> Route {
    let (to, origin) = (declaration.to.as_str(), HandoffOrigin::Declaration);
    let chain = [sender.chain, &[sender.role.to_owned()]].concat();
    let limit = settings.handoffs.max_hops;
    let stopped = |why| Route {
        refused: true,
        suggestion: message!(why, "sender": sender.role, "recipient": to, "chain": chain.join(" → "), "limit": limit),
        ..onward(sender, to, origin, "", catalog)
    };
    let route = if !is_known(to, catalog) {
        unknown(sender, to, origin, catalog)
    } else if chain.iter().any(|earlier| catalog.same_role(earlier, to)) {
        stopped("handoff_cycle")
    } else if chain.len() > limit {
        stopped("handoff_too_long")
    } else {
        let reason = defuse(&gist(&declaration.reason, 160));
        let quoted = if reason.is_empty() { reason } else { format!("{reason:?}") };
        onward(sender, to, origin, &quoted, catalog)
    };
    Route { chain, declaration: Some(declaration), ..route }
}
