use grove_mcp::prelude::*;

struct Repo;

impl Repo {
    fn commit(&self, _permit: &WritePermit) {}
}

#[grove_tool(tier = "read")]
async fn run(repo: &Repo) {
    repo.commit();
}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
