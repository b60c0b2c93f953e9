//! A pipeline made by following the routes from an agent.

use orchd_proto::pipeline::{Pipeline, Step};
use orchd_proto::settings::Settings;
use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;

use crate::policy::catalog::Catalog;
use crate::policy::handoff::successors;

fn step_id(agent: &str) -> String {
    agent.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

/// A route that would close a cycle is left out.
pub fn from_routes(first: &str, settings: &Settings, catalog: &Catalog) -> Pipeline {
    let mut graph = DiGraphMap::<&str, ()>::new();
    let mut reached = vec![graph.add_node(first)];
    let mut visited = 0;
    while let Some(&from) = reached.get(visited) {
        visited += 1;
        for to in successors(from, settings, catalog) {
            let to = catalog.get(to).map_or(to, |agent| &agent.name);
            if !reached.contains(&to) {
                reached.push(graph.add_node(to));
            }
            if !has_path_connecting(&graph, to, from, None) {
                graph.add_edge(from, to, ());
            }
        }
    }
    let step = |agent: &str| Step {
        id: step_id(agent),
        needs: graph.neighbors_directed(agent, petgraph::Incoming).map(step_id).collect(),
        agent: Some(agent.to_owned()),
        ..Step::default()
    };
    Pipeline {
        name: format!("from-{}", step_id(first)),
        description: format!("Follows the routes from {first}."),
        steps: reached.iter().map(|agent| step(agent)).collect(),
        ..Pipeline::default()
    }
}
