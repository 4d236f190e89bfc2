module labelled

go 1.19
