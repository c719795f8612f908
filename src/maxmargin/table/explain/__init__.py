"""Why a row gets its result: short rules for clusters, their SQL, and each row's reasons."""
