"""Draw synthetic faces and render them onto a mesh."""
