"""Bills of materials: reading CycloneDX and SPDX, and building a CycloneDX ML-BOM."""
