//! Agents, skills, commands and registered tools as one list.

use orchd_proto::rpc::{Capability, CapabilityEntry, CapabilityType, Source};

use super::index::{Document, Index};
use super::query::Query;
use super::{Catalog, keywords};

impl Catalog {
    pub fn capabilities(&self, registered: &[Capability]) -> Vec<CapabilityEntry> {
        let count = self.agents.len() + self.others.len() + registered.len();
        let offered = (0..count).filter(|&position| self.is_offered(position));
        offered.map(|position| self.capability(registered, position, None)).collect()
    }

    pub fn find_capabilities(
        &self,
        registered: &[Capability],
        query: &str,
        kind: Option<CapabilityType>,
        limit: usize,
    ) -> Vec<CapabilityEntry> {
        let query = Query::new(query, &self.index.vocabulary, |_| false);
        // Registered tools change without the catalog, so they are indexed for each search.
        let added = Index::new(&registered.iter().map(document).collect::<Vec<_>>());
        let scores =
            [self.index.scores(&query, Some(&added)), added.scores(&query, Some(&self.index))].concat();
        let mut ranked: Vec<_> = scores
            .into_iter()
            .enumerate()
            .filter(|&(position, score)| score > 0.0 && self.is_offered(position))
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let entries =
            ranked.into_iter().map(|(position, score)| self.capability(registered, position, Some(score)));
        entries.filter(|entry| kind.is_none_or(|kind| kind == entry.capability.kind)).take(limit).collect()
    }

    fn is_offered(&self, position: usize) -> bool {
        self.traits.get(position).is_none_or(|traits| !traits.is_disabled)
    }

    /// Positions count the agents, then the others, then the registered.
    fn capability(&self, registered: &[Capability], position: usize, score: Option<f32>) -> CapabilityEntry {
        let (capability, source) = if let Some(agent) = self.agents.get(position) {
            let capability = Capability {
                name: agent.name.clone(),
                kind: CapabilityType::Agent,
                category: agent.category.clone(),
                description: agent.description.clone(),
                path: agent.path.clone(),
                keywords: keywords(&agent.name),
            };
            (capability, agent.source)
        } else {
            let position = position - self.agents.len();
            let registered = || (registered[position - self.others.len()].clone(), Source::Registered);
            self.others.get(position).cloned().unwrap_or_else(registered)
        };
        CapabilityEntry { capability, source, score }
    }
}

pub(super) fn document(capability: &Capability) -> Document<'_> {
    let Capability { name, description, category, keywords, .. } = capability;
    Document { name, summary: format!("{description}\n{category}\n{}", keywords.join("\n")).into(), body: "" }
}
