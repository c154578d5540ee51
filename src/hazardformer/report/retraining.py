from hazardformer.report.pages import drift_findings, version_page

__all__ = ["drift_findings", "version_page"]
