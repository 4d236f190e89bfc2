// leg1 calls leg2, and so on, for ever. The methods are so short that much of the time goes into
// entering and leaving them. leg3 is called through an interface that has several classes.

public class Relay {
    interface Runner {
        int leg3(int n);
    }

    static final Runner[] runners = {
        new Runner() { public int leg3(int n) { return leg4(n) + 1; } },
        new Runner() { public int leg3(int n) { return leg4(n) + 2; } },
        new Runner() { public int leg3(int n) { return leg4(n) + 3; } },
    };

    static int leg5(int n) { return n & 7; }
    static int leg4(int n) { return leg5(n) + leg5(n + 1); }
    static int leg2(int n) { return runners[n % 3].leg3(n) + 1; }
    static int leg1(int n) { return leg2(n) + 1; }

    static int lap() {
        int sum = 0;
        for (int i = 0; i < 1000; i++)
            sum += leg1(i);
        return sum;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 3000; i++)
            lap();
        System.out.println("warm");
        for (;;)
            lap();
    }
}
